// A target needs a source file to carry a precompiled header.
