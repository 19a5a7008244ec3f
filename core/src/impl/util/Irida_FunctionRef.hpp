#pragma once

#include <type_traits>
#include <utility>

namespace Irida::Impl {

template <class Signature>
class FunctionRef;

/// A reference to a callable of any type, like C++26's std::function_ref. It is how templates that
/// are compiled with the user's code hand work to the compiled library.
///
/// It allocates nothing and owns nothing: what it refers to must outlive it. Host code only.
template <class Result, class... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  FunctionRef() = default;

  /// Calls callable(arguments...).
  template <class Callable>
    requires std::is_invocable_r_v<Result, const Callable&, Arguments...>
  FunctionRef(const Callable& callable)
      : m_object(&callable), m_call([](const void* self, Arguments... arguments) -> Result {
          return (*static_cast<const Callable*>(self))(std::forward<Arguments>(arguments)...);
        }) {}

  /// Calls function(object, arguments...). The function is a lambda without captures, so only the
  /// object has to stay alive.
  template <class Object, class Function>
  FunctionRef(const Object& object, Function /*function*/)
      : m_object(static_cast<const void*>(&object)),
        m_call([](const void* self, Arguments... arguments) -> Result {
          return Function{}(*static_cast<const Object*>(self),
                            std::forward<Arguments>(arguments)...);
        }) {}

  explicit operator bool() const { return m_call != nullptr; }

  Result operator()(Arguments... arguments) const {
    return m_call(m_object, std::forward<Arguments>(arguments)...);
  }

 private:
  const void* m_object = nullptr;
  Result (*m_call)(const void*, Arguments...) = nullptr;
};

}  // namespace Irida::Impl
