#include "ghumvee/front/cli/command.h"

int main(int argc, char** argv) {
  return tandem::cli::execute({argv + (argc > 0 ? 1 : 0), argv + argc});
}
