# Joins the page's modules and styles into one HTML text, and writes that as a C++ header.
# The modules end up in one scope, so their top-level names must differ, and only main.js may
# run code that uses another module.
# With LIVE it is opserve's page, which starts at live/main.js and may ask its own server.
function(oprof_embed_page output)
  cmake_parse_arguments(arg LIVE "" "" ${ARGN})
  set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/page)
  set(start ${folder})
  set(connect none)
  if(arg_LIVE)
    set(start ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/live)
    set(connect self)
  endif()
  file(GLOB modules CONFIGURE_DEPENDS ${folder}/*.js ${start}/*.js)
  list(FILTER modules EXCLUDE REGEX "/main\\.js$")
  list(APPEND modules ${start}/main.js)
  file(GLOB styles CONFIGURE_DEPENDS ${folder}/*.css ${start}/*.css)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
    ${modules} ${styles} ${folder}/index.html)

  set(SCRIPT "")
  foreach(module IN LISTS modules)
    file(READ ${module} text)
    string(REGEX REPLACE "\nimport {[^}]*} from '[^']*';" "" text "\n${text}")
    string(REPLACE "\nexport " "\n" text "${text}")
    string(APPEND SCRIPT "${text}")
  endforeach()
  set(STYLE "")
  foreach(style IN LISTS styles)
    file(READ ${style} text)
    string(APPEND STYLE "${text}")
  endforeach()

  file(READ ${folder}/index.html page)
  string(REPLACE "@CONNECT@" "'${connect}'" page "${page}")
  string(REPLACE "@STYLE@" "${STYLE}" page "${page}")
  string(REPLACE "@SCRIPT@" "${SCRIPT}" page "${page}")
  string(REPLACE "@PROFILE@" ")page\";\ninline constexpr char kPageAfterProfile[] = R\"page("
    page "${page}")
  file(CONFIGURE OUTPUT ${output} @ONLY CONTENT
    "#pragma once\ninline constexpr char kPageBeforeProfile[] = R\"page(@page@)page\";\n")
endfunction()
