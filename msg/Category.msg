# A feature that is text, and some of its values.
# In a context of numbers, a value stands as the CRC-32 of its UTF-8 bytes, as zlib computes it.

string feature
string[] values
