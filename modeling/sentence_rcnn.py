"""The recurrent convolutional network of Lai et al. (2015), with which P2FT classifies sentences."""

import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence


class SentenceRCNN(nn.Module):
    """Joins each word's vector to its left and right context, and keeps the largest of each feature."""

    def __init__(self, word_vectors: torch.Tensor, roles: int, hidden: int = 64) -> None:
        super().__init__()
        self.words = nn.Embedding.from_pretrained(word_vectors, freeze=False, padding_idx=0)
        self.context = nn.GRU(self.words.embedding_dim, hidden, batch_first=True, bidirectional=True)
        self.features = nn.Linear(self.words.embedding_dim + 2 * hidden, 2 * hidden)
        self.dropout = nn.Dropout(0.3)
        self.head = nn.Linear(2 * hidden, roles)

    def forward(self, word_ids: torch.Tensor) -> torch.Tensor:
        """(sentences, words), padded with 0 on the right, to logits (sentences, roles)."""
        present = word_ids > 0
        words = self.dropout(self.words(word_ids))
        packed = pack_padded_sequence(words, present.sum(1).cpu(), batch_first=True, enforce_sorted=False)
        context, _ = pad_packed_sequence(self.context(packed)[0], batch_first=True, total_length=words.shape[1])
        features = self.features(torch.cat([words, context], -1)).tanh()
        return self.head(self.dropout(features.masked_fill(~present[..., None], -1).amax(1)))
