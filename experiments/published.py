"""Figures quoted from papers, for the docs to set beside ours. None is measured here."""

# Prasad and Kan (2019), Table 2: F1@5, 10 and 15 on Schutz, then Krapivin, then SemEval.
TABLE_2 = {
    "tf.idf": (11.3, 13.7, 15.2, 6.9, 7.3, 9.4, 9.1, 12.2, 13.5),
    "TextRank": (10.2, 12.4, 14.9, 7.6, 9.3, 9.9, 11.2, 14.4, 15.2),
    "RNN": (3.2, 3.6, 4.0, 2.6, 2.9, 3.6, 3.0, 3.2, 3.7),
    "GRU": (3.8, 3.2, 3.9, 3.1, 3.4, 5.1, 2.6, 2.8, 3.9),
    "CopyRNN, quoted only": (5.8, 6.2, 7.5, 6.6, 6.9, 7.1, 5.4, 5.6, 6.1),
    "CopyRNN on abstracts, quoted only": (29.3, 30.2, 32.2, 26.2, 25.3, 27.1, 28.7, 29.4, 31.1),
    "GCN": (16.7, 17.8, 19.2, 19.2, 19.8, 20.9, 18.7, 19.5, 21.4),
    "GAT": (25.2, 28.1, 29.3, 21.1, 23.1, 24.2, 22.5, 26.8, 25.9),
    "Glocal": (30.7, 30.3, 33.9, 24.7, 25.6, 27.1, 28.9, 29.8, 33.5),
}

# Its Table 3: SemEval F1@15 on author and on reader gold.
TABLE_3 = {
    "KP-Miner, quoted only": (17.1, 21.5),
    "Maui, quoted only": (16.2, 16.1),
    "TextRank": (14.5, 15.1),
    "GAT": (25.5, 26.0),
    "Glocal": (32.2, 34.5),
}

# Accuracy on Cora and Citeseer: Kipf and Welling (2017), Veličković et al. (2018).
CITATIONS = {"GCN": (81.5, 70.3), "GAT": (83.0, 72.5)}

# Zhang and Zhang (2019), Table 2: F1 on Daily-Life and on Election-Trec. It has no controls.
ATTENTION_TABLE_2 = {
    "CRF": ("64.1", "58.3"),
    "BiLSTM (single)": ("70.4 ± 1.3", "66.4 ± 1.0"),
    "A-BiLSTM (single)": ("70.5 ± 0.5", "66.7 ± 0.8"),
    "HA-BiLSTM (single)": ("71.3 ± 0.3", "67.6 ± 0.3"),
    "BiLSTM (joint)": ("72.5 ± 0.5", "67.7 ± 0.5"),
    "A-BiLSTM (joint)": ("73.2 ± 1.1", "69.7 ± 0.4"),
    "HA-BiLSTM (joint)": ("74.4 ± 0.2", "70.7 ± 0.4"),
    "HA-BiLSTM (single), shuffled": ("", ""),
    "HA-BiLSTM (single), frequency": ("", ""),
}

# Its Table 5, likewise, by the number of words chosen.
ATTENTION_TABLE_5 = {
    ("TextRank", 2): (2.3, 5.4),
    ("TextRank", 5): (4.3, 7.1),
    ("TextRank", 10): (4.3, 7.2),
    ("HATR", 2): (3.6, 8.6),
    ("HATR", 5): (6.0, 11.3),
    ("HATR", 10): (6.0, 11.4),
}
