"""What is measured. Each kind of work has a folder, with its cases and both sides' runners."""
