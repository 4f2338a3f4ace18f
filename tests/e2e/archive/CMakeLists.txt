oprof_test(archive_test USES e2e_support test_sessions
  RUNS oparchive opimport opreport opannotate opgprof)
