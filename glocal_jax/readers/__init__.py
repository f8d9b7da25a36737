"""Read files as documents, whatever their language.

`files.read_documents` is the way in. `formats` lists the reader of each format, and `records` has
the rule by which a record's text is found.
"""
