// Under TSan, Abseil's headers call Mutex::Dtor, which its prebuilt library does not define.

#include "absl/base/config.h"

#ifdef ABSL_HAVE_THREAD_SANITIZER
#include "absl/synchronization/mutex.h"

void absl::Mutex::Dtor() { ABSL_TSAN_MUTEX_DESTROY(this, __tsan_mutex_not_static); }
#endif
