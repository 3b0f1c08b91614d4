#ifndef METAGATE_NATIVE_SUBJECT_H_
#define METAGATE_NATIVE_SUBJECT_H_

#include <memory>

#include "metagate/core/subject.h"

namespace metagate {

// The subject `native`: the meta functions of meta/ and the kernels of kernels/.
std::unique_ptr<Subject> MakeNativeSubject();

}  // namespace metagate

#endif  // METAGATE_NATIVE_SUBJECT_H_
