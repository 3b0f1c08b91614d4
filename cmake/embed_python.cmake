# A script: writes OUTPUT, a C++ file that holds the text of FILES under their paths relative to ROOT.
set(rows "")
foreach(file IN LISTS FILES)
  file(READ "${file}" text)
  file(RELATIVE_PATH path "${ROOT}" "${file}")
  string(APPEND rows "    {\"${path}\", R\"python_source(${text})python_source\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "// Written by cmake/embed_python.cmake.
#include \"metagate/cli/python.h\"

absl::Span<const metagate::PythonSource> metagate::PythonSources() {
  static const PythonSource kSources[] = {
${rows}  };
  return kSources;
}
")
