"""The roles that a report's text can have, and the words, in Chinese and English, that headings name them by."""

import re
import unicodedata
from functools import lru_cache

FAULT, FINDINGS, CAUSE, STRATEGY = ROLES = ("fault", "findings", "cause", "strategy")
MIXED = "cause and strategy"  # as in 分析处理 or 结论与建议

# In order of precedence: 故障处理情况 is a strategy, and 故障检查情况 findings.
_ROLE_WORDS = {
    STRATEGY: "处理|处置|措施|建议|对策|整改|预防|防范|解决|排除|修复|抢修|检修|维修|消缺|注意事项|策略|教训"
    "|actions?|remedy|remedies|recommendations?|repairs?|solutions?|resolution|measures|fix|strategy|lessons",
    CAUSE: "原因|成因|起因|分析|诊断|结论|小结|暴露|机理|causes?|analysis|diagnosis|conclusions?",
    FINDINGS: "检查|试验|检测|解体|勘查|勘察|排查|天气|环境|运行方式|工况|铭牌"
    "|inspections?|findings|investigation|tests?|background",
    FAULT: "现象|faults?|problems?|symptoms?|incident|defects?|failure|discrepancy|description",
}
_EVENT = "故障|事故|异常|缺陷|事件|案例|问题"
_ACCOUNT = "情况|状况|经过|过程|概述|概况|简介|简述|描述|内容|说明"
_ROLE_PHRASES = {
    STRATEGY: "下一步工作",
    CAUSE: "存在.?问题",
    FINDINGS: f"(?:设备|线路)(?:基本)?(?:{_ACCOUNT}|信息)|^(?:基本|现场)情况",
    FAULT: f"(?:{_EVENT}).*(?:{_ACCOUNT})|^(?:故障|缺陷|概述|概况|情况简介)$",
}
_FILLERS = (
    "设备|线路|现场|基本|信息|方法|办法|方案|意见|结果|步骤|原则|初步|可能性?|主要|直接|根本|采取|今后|下一步|工作|后续|改进"
    "|防止|应对|经验|存在|发生|简要|[已反前出及与和或的、/()&]"
    "|corrective|preventive|maintenance|root|probable|possible|recommended|taken|learned|summary|results?|site|and|of"
)
_ONLY_HEADING_WORDS = re.compile(f"(?:{'|'.join([*_ROLE_WORDS.values(), _EVENT, _ACCOUNT, _FILLERS])})+")
_ROLE_NAMES = {role: re.compile(f"{words}|{_ROLE_PHRASES[role]}") for role, words in _ROLE_WORDS.items()}
# The last word of a heading that also names its subject, as in 套管断裂原因分析.
_LAST_WORD = re.compile(
    f"({_ACCOUNT}|现象|分析|原因|确定|结论|小结|问题|检查|试验|处理|措施|建议|对策|方法|方案|方式|工况)$"
)

INSTRUCTION = re.compile(
    r"加强|加大|及时|立即|定期|认真|严格|开展|做好|完善|提高|建议.|更换|应[^力急对]|对[^策]|将|通过|经[^过验]|根据|针对"
)
TROUBLE = re.compile(
    r"故障|事故|异常|缺陷|跳闸|动作|[报告]警|[渗漏溢喷]油|漏气|泄漏|[发过]热|烧[坏毁损断伤]|爆[炸裂]|击穿|闪络|放电|短路|断[线裂股]"
    r"|损[坏伤]|拒[动合分]|误动|受潮|锈蚀|裂纹|脱落|倾[斜倒]|倒塔|变形|超标|失[压灵效]|闭锁|异响|不能|无法"
    r"|\b(?:fault|fail|trip|leak|overheat|alarm|broke|burn|crack|damage|flashover|explo|defect)",
    re.IGNORECASE,
)


def _folded(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).lower().split()).strip("【】[]:.。")


def _role(name: str) -> str | None:
    roles = [role for role, names in _ROLE_NAMES.items() if names.search(name)]
    if CAUSE in roles and STRATEGY in roles:
        return CAUSE if name.endswith("结果分析") else MIXED
    if CAUSE in roles and FINDINGS in roles and not re.search("原因|结论|小结|cause", name):
        return FINDINGS  # 解体分析 tells what was found
    return roles[0] if roles else None


@lru_cache(maxsize=1 << 14)
def standard_role(name: str) -> str | None:
    """The role of a name made of heading words alone, such as 整改措施及建议. It needs no number or style."""
    name = _folded(name)
    return _role(name) if len(name) <= 40 and _ONLY_HEADING_WORDS.fullmatch(name) else None


def loose_role(name: str) -> str | None:
    """The role of a name that its number or style shows to be a heading, such as 套管解体检查情况."""
    name = _folded(name)
    return _role(name) if _LAST_WORD.search(name) and not INSTRUCTION.match(name) else None
