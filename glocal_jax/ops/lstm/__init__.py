"""The BiLSTM's recurrence: the table of back ends, and one module for each."""
