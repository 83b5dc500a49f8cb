"""Words that hint at a sentence's role, and at whether a text tells of an incident at all."""

import re
from collections.abc import Sequence

import numpy as np

from gridlm.datasets_scripts.report_words import CAUSE, FAULT, FINDINGS, ROLES, STRATEGY, TROUBLE

OPENING = 400  # characters in which a report says what happened
LONGEST_UNHEADED = 12_000  # characters; a longer text with no heading is a book or a manual

_CUES = {
    FAULT: r"\d+年\d+月|某|跳闸|保护动作|[报告]警|巡视.{0,6}发现|重合|信号|故障前"
    r"|\b(?:tripped|alarm|reported|occurred|noticed|failed)",
    FINDINGS: r"检查(?:发现|结果|情况|正常)|经检查|解体|试验|测[试量]|痕迹|未[见发]|如[图表]|见[图表]"
    r"|型号|出厂|投运|天气|全长|外观|\b(?:inspect|found|measured|showed|tested|revealed)",
    CAUSE: r"原因|由于|导致|造成|引起|致使|分析|判[断定]|因此|可能|认为|说明|表明|不到位|不[严够良足]|未能|暴露|排除"
    r"|\b(?:cause|because|due to|led to|result|therefore)",
    STRATEGY: r"加强|建议|更换|措施|防止|避免|确保|及时|开展|做好|提高|定期|严格|恢复|处理|[应须][^力]|加装"
    r"|改造|排查|抢修|紧固|\b(?:replace|repair|should|must|recommend|install|tighten|prevent|ensure)",
}
_PATTERNS = [re.compile(_CUES[role], re.IGNORECASE) for role in ROLES]
_PARTICULAR_EVENT = re.compile(
    r"\d+月\d+日|年\d+月|\d{4}[-/.]\d\d?[-/.]\d|\d+时\d+分|某(?![些一种个项部点)）])|× ?×|(?<![a-z])xx|\d[#号]|#\d"
    r"|型号[:：]|(?:巡视|巡检|测温|检查|试验)(?:时|中|过程中)?，?发现|\bon [^.]{3,16}\d{4}\b|\b(?:was|were) found",
    re.IGNORECASE,
)
_REMEDY = re.compile(
    r"更换|处理|修复|抢修|检修|加强|建议|措施|紧固|加装|改造|排除|恢复|\b(?:replace|repair|should|recommend|tighten)",
    re.IGNORECASE,
)
_NOT_A_REPORT = re.compile(r"摘 ?要|关键[词字]|本文|本(?:标准|规[程定范])|答案|是指|有哪些|\babstract\b", re.IGNORECASE)


def cue_counts(sentence: str) -> list[int]:
    """How many cue words of each role the sentence has."""
    return [len(pattern.findall(sentence)) for pattern in _PATTERNS]


def cue_table(sentences: Sequence[str]) -> np.ndarray:
    """The counts of cue words, up to three: (sentences, roles)."""
    return np.minimum([cue_counts(sentence) for sentence in sentences], 3)


def tells_of_an_event(opening: str) -> bool:
    """Whether a text starts with trouble at a particular time or place, as rules and textbooks do not."""
    return bool(TROUBLE.search(opening[:OPENING]) and _PARTICULAR_EVENT.search(opening[:OPENING]))


def reads_as_a_report(title: str, sentences: Sequence[str]) -> bool:
    """Whether text with no headings tells of an event and, later, of what was done about it."""
    text = "".join([title, *sentences])
    return (
        len(text) <= LONGEST_UNHEADED
        and tells_of_an_event(text)
        and len(TROUBLE.findall(text)) >= 3
        and not _NOT_A_REPORT.search(text[:OPENING])
        and any(map(_REMEDY.search, sentences[1:]))
    )
