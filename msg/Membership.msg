# The confirmed RIMs that one context lies in, by id.

uint32[] inside
uint32[] may_apply  # not ruled out, because the context lacks one of their features
