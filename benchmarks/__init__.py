"""Speed and memory beside the peers. Run them from the repository root, on an idle machine."""
