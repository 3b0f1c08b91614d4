#include "metagate/testing/function.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "metagate/result/compare.h"

namespace metagate::binding {
namespace {

// The notation cannot spell all that an adapter may say.
std::string Spelled(const Tensor& tensor) {
  return absl::StrCat(Name(tensor.dtype), "[", absl::StrJoin(tensor.sizes, ","), "]{",
                      absl::StrJoin(tensor.strides, ","), "}",
                      tensor.offset != 0 ? absl::StrCat("+", tensor.offset) : "",
                      tensor.device.empty() ? "" : "@", tensor.device.view());
}

bool IsAsWanted(Tensor made, const Tensor& wanted, const Invocation& call) {
  const auto kind = [](Symbol device) { return device.view().substr(0, device.view().find(':')); };
  if (made.device.empty() || call.predicts || kind(made.device) == kind(wanted.device))
    made.device = wanted.device;
  if (!call.strides) made.strides = wanted.strides;
  return made.strides.size() == made.sizes.size() &&
         CompareOutputs({std::move(made)}, {wanted}, /*exact_strides=*/false) == 0;
}

bool Makes(absl::FunctionRef<void(const Tensor&)> make, const Tensor& description) {
  try {
    make(description);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

void MakeFaithfully(const Tensor& description, const Invocation& call,
                    absl::FunctionRef<void(const Tensor&)> make,
                    absl::FunctionRef<Tensor()> describe) {
  try {
    make(description);
  } catch (const NoKernelError&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    // A smaller dtype may fit where this one does not, so it is tried on a tensor of one element.
    Tensor tiny = MakeTensor(description.dtype, Dims(description.rank(), 1));
    tiny.device = description.device;
    if (Makes(make, tiny)) throw;
    for (const Dtype other : call.dtypes) {
      tiny.dtype = other;
      if (!Makes(make, tiny)) continue;
      throw AdapterError(absl::StrCat("the adapter cannot make ", Name(description.dtype), ": ",
                                      error.what(),
                                      "\nif the library lacks that dtype, list those "
                                      "that it has in Library::dtypes"));
    }
    throw;
  }
  Tensor made;
  try {
    made = describe();
  } catch (const std::exception& error) {
    throw AdapterError(absl::StrCat("the adapter cannot describe the ", Spelled(description),
                                    " that it made: ", error.what()));
  }
  if (IsAsWanted(made, description, call)) return;
  throw AdapterError(absl::StrCat("the adapter was asked for ", Spelled(description), ", and made ",
                                  Spelled(made), "\nMake must give just that tensor, or throw"));
}

}  // namespace metagate::binding
