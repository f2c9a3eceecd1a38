"""Changed behavior, by HMMs and the Hellinger distance."""
