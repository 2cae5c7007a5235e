#include "support/error.hpp"
#include <new>

namespace coppice {

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {"out_of_memory", "There is not enough memory."};
  } catch (const std::exception& error) {
    return {"unknown_error", error.what()};
  } catch (...) {
    return {"unknown_error", "An exception of an unknown type was thrown."};
  }
}

}  // namespace coppice
