#include <impl/util/Irida_EncodedError.hpp>

#include <Irida_Error.hpp>
#include <impl/util/Irida_Text.hpp>

#include <new>

namespace Irida::Impl {

std::string encode_error(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const InvalidArgument& known) {
    return text('A', known.what());
  } catch (const OutOfMemory& known) {
    return text('M', known.what());
  } catch (const Timeout& known) {
    return text('T', known.what());
  } catch (const Disagreement& known) {
    return text('D', known.what());
  } catch (const std::bad_alloc&) {
    return "Mthe host ran out of memory (std::bad_alloc)";
  } catch (const std::exception& other) {
    return text('E', other.what());
  } catch (...) {
    return "Ean exception that is no std::exception";
  }
}

void throw_encoded(std::string_view before, std::string_view encoded, std::string_view after) {
  const std::string message = text(before, encoded.substr(1), after);
  if (encoded[0] == 'A') throw InvalidArgument(message);
  if (encoded[0] == 'M') throw OutOfMemory(message);
  if (encoded[0] == 'T') throw Timeout(message);
  if (encoded[0] == 'D') throw Disagreement(message);
  throw Error(message);
}

}  // namespace Irida::Impl
