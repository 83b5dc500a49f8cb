"""The paper's sentence scorer: Word2Vec vectors learned from the reports, then a recurrent CNN."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from gridlm.modeling.sentence_classifier import Report, Scorer
from gridlm.modeling.sentence_rcnn import SentenceRCNN
from gridlm.trainers.words import cut_words

LONGEST_SENTENCE = 60  # words that the network reads
RARE = 1  # the id of words seen less than twice; 0 pads


def _words(sentence: str) -> list[str]:
    return cut_words(re.sub(r"\d", "0", sentence))[:LONGEST_SENTENCE] or [""]


def word2vec(sentences: Sequence[torch.Tensor], words: int, size: int = 64, epochs: int = 3) -> torch.Tensor:
    """Skip-gram with negative sampling (Mikolov et al. 2013), over a window of three words each way."""
    pairs = torch.cat([torch.stack([ids[:-gap], ids[gap:]], 1) for ids in sentences for gap in (1, 2, 3)])
    pairs = torch.cat([pairs, pairs.flip(1)])
    noise = torch.bincount(torch.cat(list(sentences)), minlength=words) ** 0.75
    centres, contexts = (torch.randn(words, size) / size).requires_grad_(), torch.zeros(words, size).requires_grad_()
    optimizer = torch.optim.Adam([centres, contexts], lr=0.01)
    for _ in range(epochs):
        for batch in pairs[torch.randperm(len(pairs))].split(2048):
            centre = functional.embedding(batch[:, 0], centres)
            seen = (centre * functional.embedding(batch[:, 1], contexts)).sum(-1)
            # The batch shares 64 noise words, weighted as five for each pair.
            drawn = centre @ contexts[torch.multinomial(noise, 64, replacement=True)].T
            optimizer.zero_grad()
            (functional.softplus(-seen).mean() + 5 * functional.softplus(drawn).mean()).backward()
            optimizer.step()
    vectors = centres.detach() - centres.detach().mean(0)
    return 0.5 * vectors / vectors.std()


def fit_rcnn(reports: Sequence[Report], roles: int, epochs: int = 6) -> Scorer:
    """Train on the sentences whose role is known. The result gives each role's probability."""
    texts = [_words(sentence) for report in reports for sentence in report.sentences]
    counts = Counter(word for words in texts for word in words)
    vocabulary = {word: index for index, word in enumerate((w for w in counts if counts[w] > 1), RARE + 1)}

    def encode(words: list[str]) -> torch.Tensor:
        return torch.tensor([vocabulary.get(word, RARE) for word in words])

    sentences = list(map(encode, texts))
    labels = torch.tensor([role for report in reports for role in report.roles])
    known = (labels >= 0).nonzero()[:, 0]
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.manual_seed(0)
        network = SentenceRCNN(word2vec(sentences, len(vocabulary) + 2), roles)
        optimizer = torch.optim.AdamW(network.parameters(), lr=3e-3)
        for _ in range(epochs):
            for batch in known[torch.randperm(len(known))].split(48):
                logits = network(pad_sequence([sentences[index] for index in batch], batch_first=True))
                optimizer.zero_grad()
                functional.cross_entropy(logits, labels[batch]).backward()
                optimizer.step()
    network.eval().requires_grad_(False)

    def score(report: Report) -> np.ndarray:
        word_ids = pad_sequence([encode(_words(sentence)) for sentence in report.sentences], batch_first=True)
        return torch.cat([network(batch) for batch in word_ids.split(256)]).softmax(-1).double().numpy()

    return score
