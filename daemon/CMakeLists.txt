# GCC pairs up loads of fields that were just stored one by one, and each such load stalls.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-tree-slp-vectorize>)
oprof_add_subfolders()
