"""What a change to a tool's definition means for those who call it. Contracts and Explore share these verdicts."""
