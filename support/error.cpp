#include "support/error.hpp"

namespace coppice {

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::exception& error) {
    return {"unknown_error", error.what()};
  } catch (...) {
    return {"unknown_error", "An exception of an unknown type was thrown."};
  }
}

}  // namespace coppice
