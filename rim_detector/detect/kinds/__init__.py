"""The kinds of RIM other than a shift. Each turns residuals into the scores of its likelihood."""
