"""Text to expressions and back. Text is only ever parsed: nothing here evaluates it as Python."""
