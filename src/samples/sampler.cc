#include "metagate/samples/sampler.h"

#include <utility>

namespace metagate {

Part MakePart(std::string name, Part::Origin origin, std::vector<Case> cases) {
  return {
      .name = std::move(name), .origin = origin, .emit = [cases = std::move(cases)](CaseSink sink) {
        for (const Case& call : cases) sink(call, {});
        return absl::OkStatus();
      }};
}

}  // namespace metagate
