# A chart has no lifecycle of its own.
