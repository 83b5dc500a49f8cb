"""A sentence classifier: a conditional random field over the characters of a report's sentences."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from gridlm.datasets_scripts.cue_words import cue_table
from gridlm.modeling.sentence_classifier import Chains, Report, SentenceClassifier
from gridlm.trainers.role_order import RoleOrder

# Chosen by cross-validation.
NEIGHBOURS = 3  # sentences each way
NEIGHBOUR_WEIGHT, CUE_WEIGHT = 0.5, 0.2
WORD_SPREAD, ORDER_SPREAD = 2**0.5, 0.5**0.5  # of the normal priors on the weights


def _features(grams: TfidfVectorizer, report: Report) -> sparse.csr_array:
    """The characters and cue words of each sentence, and the characters of the few before it and after it."""
    own = grams.transform(report.sentences)
    size = own.shape[0]
    after: sparse.sparray = sum(sparse.eye_array(size, k=gap) for gap in range(1, min(NEIGHBOURS, size) + 1))
    context = [NEIGHBOUR_WEIGHT * normalize(near @ own) for near in (after, after.T)]
    return sparse.hstack([own, *context, sparse.csr_array(CUE_WEIGHT * cue_table(report.sentences))], format="csr")


def fit_crf(reports: Sequence[Report], grams: TfidfVectorizer, order: RoleOrder) -> SentenceClassifier:
    """Make likely all the sequences of roles that the headings allow. Training starts from `order`."""
    start, transitions = order.start, order.transitions
    rows, chains = sparse.vstack([_features(grams, report) for report in reports], format="csr"), Chains(reports)

    def unpack(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moves, words = np.split(weights, [transitions.size])
        learned = transitions * np.exp(ORDER_SPREAD * moves.reshape(transitions.shape))
        return WORD_SPREAD * words.reshape(-1, len(start)), learned

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        words, moves = unpack(weights)
        scores = softmax(rows @ words, axis=1)
        free, allowed = (chains.infer(each, start, moves) for each in (scores, scores * chains.possible))
        slopes = ORDER_SPREAD * (free.moves - allowed.moves), WORD_SPREAD * (rows.T @ (free.roles - allowed.roles))
        return free.log_total - allowed.log_total + weights @ weights / 2, np.concatenate(slopes, axis=None) + weights

    untrained = np.zeros(transitions.size + rows.shape[1] * len(start))
    limits = {"maxiter": 60, "maxcor": 5, "ftol": 1e-4}
    words, moves = unpack(minimize(loss_and_gradient, untrained, jac=True, method="L-BFGS-B", options=limits).x)
    return SentenceClassifier(lambda report: softmax(_features(grams, report) @ words, axis=1), start, moves)
