// Runs the native kernels on given values, for check_values.py.
//
//   kernel_values ops       prints each op, with the forms it has
//   kernel_values DEVICE    reads lines "CASE <tab> LHS <tab> RHS" and answers each with a line
//                           "OUTCOME <tab> RESULT"; tensors are whole storages, in hexadecimal

#include <iostream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "metagate/core/notation.h"
#include "metagate/core/status.h"
#include "metagate/kernels/executor.h"
#include "metagate/kernels/side.h"

namespace metagate::kernels {
namespace {

absl::StatusOr<std::unique_ptr<Device>> OpenDevice(absl::string_view name) {
  if (name == "cpu") return MakeCpuDevice();
  if (name == "cuda") return OpenCudaDevice();
  if (name == "cuda-emulated") return MakeEmulatedCudaDevice();
  return absl::InvalidArgumentError("usage: kernel_values ops|cpu|cuda|cuda-emulated");
}

absl::Status PrintOps() {
  for (const Op& op : KernelOps()) {
    std::cout << op.name.view() << (op.ufunc->inplace ? " inplace" : "")
              << (op.ufunc->out ? " out" : "") << (op.ufunc->alpha ? " alpha" : "")
              << (op.ufunc->rounding_modes ? " rounding" : "") << "\n";
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> FromHex(absl::string_view text) {
  const auto digit = [](char c) { return c <= '9' ? c - '0' : absl::ascii_tolower(c) - 'a' + 10; };
  std::string bytes;
  for (; text.size() >= 2 && absl::ascii_isxdigit(text[0]) && absl::ascii_isxdigit(text[1]);
       text.remove_prefix(2)) {
    bytes.push_back(static_cast<char>(digit(text[0]) * 16 + digit(text[1])));
  }
  if (!text.empty()) return absl::InvalidArgumentError("a storage is not in hexadecimal");
  return bytes;
}

absl::Status Serve(absl::string_view device_name) {
  METAGATE_ASSIGN_OR_RETURN(std::unique_ptr<Device> device, OpenDevice(device_name));
  Executor executor(std::move(device));
  for (std::string line; std::getline(std::cin, line);) {
    const std::vector<absl::string_view> fields = absl::StrSplit(line, '\t');
    if (fields.size() != 3) return absl::InvalidArgumentError("a line needs three fields");
    METAGATE_ASSIGN_OR_RETURN(const Case call, ParseCase(fields[0]));
    Storages storages;
    METAGATE_ASSIGN_OR_RETURN(storages.operands[0], FromHex(fields[1]));
    METAGATE_ASSIGN_OR_RETURN(storages.operands[1], FromHex(fields[2]));
    Outcome outcome;
    METAGATE_RETURN_IF_ERROR(executor.Compute(call, storages, outcome));
    std::cout << ToString(outcome) << "\t" << absl::BytesToHexString(storages.result) << "\n";
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace metagate::kernels

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  const absl::string_view what = argc == 2 ? argv[1] : "";
  const absl::Status status =
      what == "ops" ? metagate::kernels::PrintOps() : metagate::kernels::Serve(what);
  if (status.ok()) return 0;
  std::cerr << "kernel_values: " << status.message() << "\n";
  return absl::IsInvalidArgument(status) ? 2 : 3;
}
