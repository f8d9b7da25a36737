"""The exports of reference managers and bibliographic databases."""
