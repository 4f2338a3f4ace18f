oprof_add_subfolders()
