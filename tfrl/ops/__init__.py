"""Pure tensor maths. Losses are unreduced, and shapes are checked while tracing."""
