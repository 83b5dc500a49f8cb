"""Finds the numbers, dates and station names that a generated sentence has and its fault has not.

In doubt a thing counts as one: that costs a sentence, where the other mistake sends somebody to the wrong bay.
"""

import re
import unicodedata
from functools import lru_cache

from gridlm.modeling.case_terms import HAN

_NUMERALS = "〇零一二两三四五六七八九十百千万半"
_UNITS = "年月日号时点秒天周米毫厘微伏安欧瓦兆度倍成台只根组基片颗档级段回"
# Before 变电站, these are grammar; anything else may be the end of a name.
_NOT_A_NAME = "该本某各全个的在对及与于从到至了座等类此其"
_WORD_BEFORE_BIAN = "主配所站用流形改转突演畸裂不应渐箱干地路会易压"
_WORD_BEFORE_XIAN = (
    "导引母接地断放出进连绕配电缘裸空中零相火曲直号制馈管总蔽紧巡全沿支干分外在离布走拉跳短铜铝绞芯源缆次力馈软硬脱换查"
)

_DETAIL = re.compile(
    "|".join(
        [
            # A number keeps its letters and unit: the fault's 110kV does not vouch for 110V.
            r"(?:(?<![a-z])[a-z]+)?\d+(?:[.:/-]\d+)*(?:[a-zωμ°%]+\d*)*" + f"[{_UNITS}]?",
            f"[{_NUMERALS}]+(?:[{_UNITS}]|个?小时|个月|分钟|公[里斤])|百分之[{_NUMERALS}]+|[{_NUMERALS}]{{2,}}",
            "[今昨明去次][年日天]|(?:星期|周)[一二三四五六日]",
            f"[{HAN}a-z]?[{HAN}a-z](?<![{_NOT_A_NAME}])(?<!加强)(?<!kv)"
            f"(?:变电[站所]|(?:换流|开关|升压|配电)站|开闭所|供电[局所]|供电公司|(?<![变发配供])发?电[厂站]"
            f"|(?<![电流关压进出回])站(?![内用立])"
            f"|(?<![{_WORD_BEFORE_BIAN}])变(?![压电形化色动更换频比量质得为成差大小高低黑速送])"
            f"|(?<![{_WORD_BEFORE_XIAN}])线(?![路圈夹缆径性芯槽束头]))",
            r"\b(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|(?:twen|thir|for|fif|six|seven"
            r"|eigh|nine)ty|hundred|thousand|january|february|march|april|june|july|august|september|october|november"
            r"|december|(?:mon|tues|wednes|thurs|fri|satur|sun|yester)day|(?:in|of) may)\b",
            r"\b(?!(?:the|a|this|that|each|every|all|at|in|of|to|same)\b)[a-z]+ (?:sub|power )?station\b",
        ]
    )
)
_NAME = re.compile("[站所局司厂变线]$")


def _plain(text: str) -> str:
    return re.sub(r"(?<=\d) (?=(?:k?v|k?a|mm|[mk]?ω|mpa)\b)", "", unicodedata.normalize("NFKC", text).lower())


@lru_cache(maxsize=1 << 12)
def _details(text: str) -> tuple[str, list[str]]:
    return (plain := _plain(text)), _DETAIL.findall(plain)


def foreign_details(sentence: str, fault: str) -> list[str]:
    """The sentence's numbers, dates and names that are not in the fault."""
    text, stated = _details(fault)
    # A number must match whole, since 10kV is a part of 110kV. A name may have any words before it.
    return [
        detail
        for detail in _details(sentence)[1]
        if detail not in stated and not (detail in text and _NAME.search(detail))
    ]
