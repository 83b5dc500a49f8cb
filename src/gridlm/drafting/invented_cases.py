"""A few invented cases for the demo. They describe no real incident, and are no guidance for real work."""

FIELDS = ("id", "title", "fault", "strategy")

CASES = {
    "en": [
        (
            "invented-1",
            "Acetylene in transformer oil",
            "A routine oil test of a 110kV transformer found acetylene above the limit and rising hydrocarbons.",
            "Repeat the oil test to confirm the result. Take the transformer out of service and measure the winding "
            "resistance at each tap. Inspect the tap changer contacts for burning.",
        ),
        (
            "invented-2",
            "Gas relay alarm on a transformer",
            "The gas relay of a 220kV transformer gave an alarm. The oil test showed acetylene and hydrogen.",
            "Collect the gas from the relay and analyse it. Take the transformer out of service and measure the "
            "winding resistance. Degas the oil after the repair, and test it again before loading.",
        ),
        (
            "invented-3",
            "Oil leak at a transformer bushing",
            "Oil was seen leaking at the flange of a 110kV transformer bushing, and the oil level was low.",
            "Take the transformer out of service. Replace the flange gasket and top up the oil.",
        ),
        (
            "invented-4",
            "Low gas pressure in a breaker",
            "A 110kV breaker gave an alarm for low SF6 pressure.",
            "Find the leak with a detector. Replace the seal, refill the gas and measure its moisture.",
        ),
        (
            "invented-5",
            "Cable joint breakdown",
            "A 10kV cable tripped on an earth fault. Water was found in a joint.",
            "Cut out the damaged joint and make a new one. Test the cable's insulation before energising it.",
        ),
    ],
    "zh": [
        (
            "虚构-1",
            "主变压器油中乙炔超标",
            "110kV主变压器例行油色谱分析发现乙炔超标，总烃持续增长。",
            "（1）重新取油样，复测色谱。\n（2）主变压器停电，测量各分接位置的绕组直流电阻。\n（3）检查分接开关触头有无烧损。",
        ),
        (
            "虚构-2",
            "主变压器轻瓦斯报警",
            "220kV主变压器轻瓦斯报警，油色谱分析发现乙炔和氢气升高。",
            "（1）收集气体继电器内的气体并化验。\n（2）主变压器停电，测量绕组直流电阻。\n（3）修复后真空滤油，投运前复测色谱。",
        ),
        (
            "虚构-3",
            "变压器套管渗油",
            "巡视发现110kV变压器套管法兰处渗油，油位偏低。",
            "变压器停电后更换法兰密封垫，补油至正常油位。",
        ),
        (
            "虚构-4",
            "断路器气体压力低",
            "110kV断路器发出SF6气体压力低报警。",
            "用检漏仪查找漏点。更换密封圈，补气后测量气体含水量。",
        ),
        (
            "虚构-5",
            "电缆接头击穿",
            "10kV电缆接地跳闸，检查发现中间接头进水。",
            "切除受损接头并重新制作。送电前进行电缆耐压试验。",
        ),
    ],
}
# One that the cases cover, and one that they do not.
FAULTS = {
    "en": ["The oil test of a 110kV transformer shows acetylene, and the gas relay gave an alarm.", "Printer jams."],
    "zh": ["110kV主变压器轻瓦斯报警，油色谱分析乙炔超标。", "办公室打印机卡纸。"],
}
