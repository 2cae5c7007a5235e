find_package(Boost 1.81 REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc i18n)
find_package(PkgConfig REQUIRED)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)

if(COPPICE_JAVASCRIPT)
  find_package(QuickJS REQUIRED)
  coppice_add_library(views EXCLUDE "^script/absent/")
else()
  coppice_add_library(views EXCLUDE "^script/[^/]+$")
endif()
target_link_libraries(coppice_views PUBLIC coppice_engine
                                    PRIVATE ICU::uc ICU::i18n PkgConfig::PCRE2
                                            $<$<BOOL:${COPPICE_JAVASCRIPT}>:QuickJS::QuickJS>)
target_include_directories(coppice_views SYSTEM PRIVATE ${Boost_INCLUDE_DIRS})
