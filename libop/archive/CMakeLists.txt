# The shared libarchive brings in libxml2, ICU and more, which would add several milliseconds to
# the start of every report. Its tar reader alone needs none of them.
find_library(LIBARCHIVE NAMES libarchive.a archive REQUIRED)
oprof_library(op_archive USES op_session ${LIBARCHIVE})
