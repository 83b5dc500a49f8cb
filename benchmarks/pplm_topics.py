"""Prompts and topics for pplm_quality.py, written by a language model before any run.

A topic is a bag, and related words that are not in it. Settings were chosen on the `tuning` sets alone.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class TopicSet:
    prompts: str  # separated by |
    topics: list[tuple[str, str]]  # words separated by spaces


SETS = {
    "english": TopicSet(
        "The issue focused on|Last week we talked about|It is often said that|The story begins with|"
        "What surprised me most was|In the next chapter,|Years later, she remembered|The main idea is|"
        "To conclude,|They spent the afternoon|Everyone agreed that|This essay discusses|"
        "The first thing he noticed was|An interesting question is|Emphasised are|More importantly,",
        [
            (
                "planet galaxy space universe orbit spacecraft earth moon comet star astronaut asteroid satellite "
                "telescope rocket gravity",
                "planets galaxies stars sun solar mars nasa cosmic cosmos alien aliens astronomers astronomy lunar "
                "orbiting orbital jupiter saturn venus sky launch atmosphere satellites astronauts asteroids comets "
                "rockets stellar planetary moons interstellar",
            ),
            (
                "food recipe cook kitchen dinner bread sauce oven meal chicken cheese soup butter salt "
                "vegetables taste",
                "foods recipes cooking cooked eat eating ate lunch breakfast meals restaurant dish dishes meat rice "
                "pasta pizza salad baking baked ingredients delicious flavor pepper sugar milk eggs beef chef fruit",
            ),
            (
                "court judge law lawyer trial jury evidence legal verdict attorney crime appeal witness prosecutor "
                "guilty sentence",
                "courts judges laws lawyers justice criminal defendant convicted conviction charges charged prison "
                "jail police lawsuit supreme ruling testimony prosecution prosecutors murder constitution "
                "constitutional illegal crimes witnesses judicial",
            ),
            (
                "doctor patient hospital disease medicine treatment surgery nurse health symptoms drug infection "
                "cancer therapy diagnosis medical",
                "doctors patients hospitals diseases drugs treatments nurses illness clinic clinical physician "
                "medication pain blood virus vaccine diagnosed chronic cure sick disorder healthcare tumor diabetes "
                "surgeon healthy",
            ),
        ],
    ),
    "english-tuning": TopicSet(
        "The other day I saw|There is a reason why|We were told that|The book is about|"
        "After a long pause,|One problem remains:|People often forget|My favourite part was",
        [
            (
                "ocean ship sailor wave harbor fish storm island boat tide coast anchor crew deck sail",
                "sea ships boats waves water beach shore captain fishing vessel navy sailing port islands waters",
            ),
            (
                "army soldier war battle weapon troops enemy tank military attack missile combat commander bomb",
                "soldiers weapons forces fight fighting wars battles gun guns killed invasion defense attacks tanks",
            ),
            (
                "music song guitar band album piano concert singer melody drum rhythm jazz orchestra lyrics",
                "songs bands albums musical musician musicians sing singing sound rock bass vocals tune dance drums",
            ),
            (
                "money bank market price tax loan debt profit stock economy investment budget income trade",
                "banks markets prices taxes loans financial economic dollars cash pay cost investors credit business",
            ),
        ],
    ),
    "chinese": TopicSet(
        "现场检查发现|经分析认为，|建议今后|运行人员立即|此次异常的原因是|为防止类似问题，|处理过程如下：|进一步检查|"
        "检修人员对|试验结果表明|投运以来，|针对上述情况，|综合判断为|停电后，|应加强|当天下午，",
        [
            (
                "色谱 乙炔 油样 绕组 铁芯 瓦斯 油位 套管 分接开关 油枕",
                "变压器 主变 氢气 总烃 油中 绝缘油 夹件 油箱 线圈 取样",
            ),
            (
                "避雷器 雷击 闪络 绝缘子 污秽 泄漏电流 阀片 过电压 接地网",
                "雷电 放电 爬电 瓷套 阻性 计数器 受潮 外绝缘 击穿",
            ),
            (
                "机构 弹簧 分闸 连杆 储能 触头 卡涩 拐臂 灭弧室 液压",
                "断路器 合闸 传动 操作 隔离开关 轴销 机械 行程 拒动",
            ),
            ("保护 继电器 定值 差动 二次回路 端子 告警 重合闸 录波", "跳闸 动作 装置 信号 误动 出口 后台 接线 闭锁"),
        ],
    ),
    "chinese-tuning": TopicSet(
        "巡视时发现|初步判断|随后，|整改措施：|根据记录，|由此可见，|厂家认为|需要注意的是",
        [
            ("红外 测温 发热 温度 过热 温差 热点", "温升 散热 高温 成像 烧损"),
            ("密封 漏气 渗漏 法兰 胶垫 锈蚀 进水", "泄漏 检漏 压力 腐蚀 雨水"),
        ],
    ),
}
