oprof_test(fuzz_seeds USES fuzz_targets test_sessions RUNS oparchive)
