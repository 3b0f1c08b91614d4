#include "metagate/cli/program.h"

int main(int argc, char** argv) { return metagate::cli::Main(argc, argv); }
