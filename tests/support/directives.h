// What a file test can ask about its module. tests/README.md lists the directives.
#pragma once

#include <string>

namespace hlofuse {

// The file with the answer to each `// > directive` line in the comment lines below it.
std::string AnswerDirectives(const std::string& file_text);

}  // namespace hlofuse
