#ifndef METAGATE_META_OPS_H_
#define METAGATE_META_OPS_H_

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "metagate/meta/call.h"

namespace metagate::meta {

absl::Span<const OpRow> OpRows();

// The row with this plain name, or null.
const OpRow* FindOpRow(absl::string_view name);

}  // namespace metagate::meta

#endif  // METAGATE_META_OPS_H_
