#ifndef METAGATE_DRY_MEMORY_H_
#define METAGATE_DRY_MEMORY_H_

#include <cstddef>
#include <cstdint>

// The device's memory is address space that the host cannot touch, as on a GPU. What was copied
// there is kept aside. Nobody knows which memory a launch writes, so each launch puts all of it in
// doubt, except what is held (control.h). The functions that return an int return an Error.
namespace metagate::dry {

// Numbered as CUDA's memory types.
enum class Place : uint8_t { kPageable, kPinned, kDevice };

Place PlaceOf(const void* pointer);
uint64_t FreeMemory();

int Allocate(Place place, void** pointer, size_t bytes);
int Free(void* pointer);

// The pointers say in which direction.
int Copy(void* to, const void* from, size_t bytes);
int Fill(void* to, int byte, size_t bytes);

// Something has run on the device, and may have written anywhere.
void NoteWork();

}  // namespace metagate::dry

#endif  // METAGATE_DRY_MEMORY_H_
