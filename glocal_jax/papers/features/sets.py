"""The lists of features that models use."""

# Format 1 recorded no names: all its phrase scorers used these.
FORMAT_1_PHRASES = (
    *("count", "once", "density", "text_length", "count_rank", "whole_count", "whole_share"),
    *("count_in_references", "first_token", "second_token", "first_place", "last_place"),
    *("mean_place", "spread", "burst", "in_title", "before_abstract", "whole_in_title"),
    *("opens_abstract", "in_abstract", "whole_in_abstract", "in_first_page", "in_introduction"),
    *("whole_in_introduction", "in_conclusion", "at_end", "classes_before", "classes_after"),
    *("variety_before", "variety_after", "in_headings", "in_cued_sentences", "after_the"),
    *("length", "letters", "shortest_word", "marks", "classes_within", "first_tag", "last_tag"),
    *("first_capital", "last_capital", "acronym", "share_in_longer", "share_of_commonest_word"),
    *("share_of_rarest_word", "idf", "tfidf", "tfidf_of_best", "tfidf_rank", "on_topic"),
    *("times_gold", "gold_rate"),
)
FORMAT_1_WORDS = (
    *("word_count", "word_first_token", "word_idf", "tfidf_of_best", "in_lead"),
    *("in_gold_rate", "ends_gold_rate"),
)

PHRASES = (*FORMAT_1_PHRASES, "indexer_style")
WORDS = (*FORMAT_1_WORDS, "indexer_style")
