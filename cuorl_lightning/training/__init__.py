"""One run: its data, its journal, its folder and what makes it the same run."""
