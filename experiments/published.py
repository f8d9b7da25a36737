"""Figures quoted from papers, by corpus and row, to set beside ours. None is measured here."""

Quoted = dict[str, dict[str, tuple[float, ...]]]

# Prasad and Kan (2019), Table 2: F1@5, 10 and 15.
TABLE_2: Quoted = {
    "schutz": {
        "tf.idf": (11.3, 13.7, 15.2),
        "TextRank": (10.2, 12.4, 14.9),
        "RNN": (3.2, 3.6, 4.0),
        "GRU": (3.8, 3.2, 3.9),
        "CopyRNN": (5.8, 6.2, 7.5),
        "CopyRNN on abstracts": (29.3, 30.2, 32.2),
        "GCN": (16.7, 17.8, 19.2),
        "GAT": (25.2, 28.1, 29.3),
        "Glocal": (30.7, 30.3, 33.9),
    },
    "krapivin": {
        "tf.idf": (6.9, 7.3, 9.4),
        "TextRank": (7.6, 9.3, 9.9),
        "RNN": (2.6, 2.9, 3.6),
        "GRU": (3.1, 3.4, 5.1),
        "CopyRNN": (6.6, 6.9, 7.1),
        "CopyRNN on abstracts": (26.2, 25.3, 27.1),
        "GCN": (19.2, 19.8, 20.9),
        "GAT": (21.1, 23.1, 24.2),
        "Glocal": (24.7, 25.6, 27.1),
    },
    "semeval": {
        "tf.idf": (9.1, 12.2, 13.5),
        "TextRank": (11.2, 14.4, 15.2),
        "RNN": (3.0, 3.2, 3.7),
        "GRU": (2.6, 2.8, 3.9),
        "CopyRNN": (5.4, 5.6, 6.1),
        "CopyRNN on abstracts": (28.7, 29.4, 31.1),
        "GCN": (18.7, 19.5, 21.4),
        "GAT": (22.5, 26.8, 25.9),
        "Glocal": (28.9, 29.8, 33.5),
    },
}

# Its Table 3: F1@15 on author and on reader gold.
TABLE_3: Quoted = {
    "semeval": {
        "KP-Miner": (17.1, 21.5),
        "Maui": (16.2, 16.1),
        "TextRank": (14.5, 15.1),
        "GAT": (25.5, 26.0),
        "Glocal": (32.2, 34.5),
    },
}

# Accuracy: Kipf and Welling (2017), Veličković et al. (2018).
CITATIONS: Quoted = {
    "cora": {"GCN": (81.5,), "GAT": (83.0,)},
    "citeseer": {"GCN": (70.3,), "GAT": (72.5,)},
}

# Zhang and Zhang (2019), Table 2: F1 and its deviation. Under "general" stands their Daily-Life.
ATTENTION_TABLE_2: Quoted = {
    "election": {
        "CRF": (58.3,),
        "BiLSTM (single)": (66.4, 1.0),
        "A-BiLSTM (single)": (66.7, 0.8),
        "HA-BiLSTM (single)": (67.6, 0.3),
        "BiLSTM (joint)": (67.7, 0.5),
        "A-BiLSTM (joint)": (69.7, 0.4),
        "HA-BiLSTM (joint)": (70.7, 0.4),
    },
    "general": {
        "CRF": (64.1,),
        "BiLSTM (single)": (70.4, 1.3),
        "A-BiLSTM (single)": (70.5, 0.5),
        "HA-BiLSTM (single)": (71.3, 0.3),
        "BiLSTM (joint)": (72.5, 0.5),
        "A-BiLSTM (joint)": (73.2, 1.1),
        "HA-BiLSTM (joint)": (74.4, 0.2),
    },
}

# Its Table 5, likewise: F1 with 2, 5 and 10 words chosen.
ATTENTION_TABLE_5: Quoted = {
    "election": {
        "TextRank": (5.4, 7.1, 7.2),
        "HATR": (8.6, 11.3, 11.4),
    },
    "general": {
        "TextRank": (2.3, 4.3, 4.3),
        "HATR": (3.6, 6.0, 6.0),
    },
}
