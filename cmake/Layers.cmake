# Holds the order of the source folders: each may include only those before it. A whole build runs this
# as `cmake -P`. A new folder gets its place here.
cmake_minimum_required(VERSION 3.25)
set(layers
  libopheap
  libop/base libop/model libop/cfi libop/image libop/image/dwarf libop/image/debuginfo
  libop/session libop/ipc libop/store libop/upkeep libop/archive libop/present libop/query libop/fleet
  libopagent events events/ophelp
  daemon/parser daemon/bpf/programs daemon/bpf daemon/code daemon/binaries daemon/kernel
  daemon/runtimes daemon/runtimes/capture daemon/runtimes/jit daemon/runtimes/go
  daemon/runtimes/python/bpf daemon/runtimes/python daemon/runtimes/hotspot/bpf daemon/runtimes/hotspot
  daemon/runtimes/php/bpf daemon/runtimes/php daemon/runtimes/ruby/bpf daemon/runtimes/ruby
  daemon/runtimes/perl/bpf daemon/runtimes/perl daemon/runtimes/v8/bpf daemon/runtimes/v8
  daemon/images daemon/unwind daemon/rings daemon/tasks
  daemon/recorder daemon/settings daemon/sources daemon/sources/perf
  daemon/sources/waits/bpf daemon/sources/waits daemon/sources/waits/loader daemon/sources/io
  daemon/sources/heap/bpf daemon/sources/heap
  daemon/sources/probes/bpf daemon/sources/probes daemon/sources/probes/loader
  daemon/sources/trace/bpf daemon/sources/trace
  daemon/collector daemon/service
  control/command control/libopcoverage control/results
  control/ocount control/opcontrol control/operf control/import
  annotate/disassembly annotate
  report/analysis report/listing report/opannotate report/html
  report/opreport report/optop report/gprof report/archive report/opship report/serve
)

get_filename_component(root ${CMAKE_CURRENT_LIST_DIR} DIRECTORY)
set(tops ${layers})
list(TRANSFORM tops REPLACE "/.*" "")
list(REMOVE_DUPLICATES tops)
foreach(top IN LISTS tops)
  file(GLOB_RECURSE files RELATIVE ${root} ${root}/${top}/*.h ${root}/${top}/*.cpp)
  list(FILTER files EXCLUDE REGEX "/node_modules/")
  foreach(file IN LISTS files)
    get_filename_component(folder ${file} DIRECTORY)
    list(FIND layers ${folder} place)
    if(place EQUAL -1)
      message(FATAL_ERROR "${folder} has no place in cmake/Layers.cmake")
    endif()
    file(STRINGS ${root}/${file} includes REGEX "^#include \"[a-z_]+/")
    foreach(include IN LISTS includes)
      string(REGEX REPLACE "^#include \"(.*)/[^/]*\".*" "\\1" used "${include}")
      list(FIND layers ${used} used_place)
      if(used_place GREATER place)
        message(SEND_ERROR "${file} includes ${used}, which comes after it in cmake/Layers.cmake")
      endif()
    endforeach()
  endforeach()
endforeach()
