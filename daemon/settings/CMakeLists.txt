oprof_library(op_settings USES op_base op_session op_events)
