"""Chinese text as jieba words."""

import logging
import warnings

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # jieba's source has invalid escapes
    import jieba

jieba.setLogLevel(logging.WARNING)


def cut_words(text: str) -> list[str]:
    """The words and punctuation marks of a text, without its spaces."""
    return [word for word in jieba.cut(text) if word.strip()]
