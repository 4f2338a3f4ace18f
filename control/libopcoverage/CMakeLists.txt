oprof_preloaded_library(opcoverage SOURCES coverage.c)
