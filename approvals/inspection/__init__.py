"""What an approver is shown: previews of the stored bytes, what the eye would miss in them, and diffs."""
