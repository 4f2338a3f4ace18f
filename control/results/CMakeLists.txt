find_package(nlohmann_json 3 REQUIRED)
pkg_check_modules(expat REQUIRED IMPORTED_TARGET GLOBAL expat)
oprof_library(op_results USES op_images op_store)
target_link_libraries(op_results PRIVATE nlohmann_json::nlohmann_json PkgConfig::expat)
