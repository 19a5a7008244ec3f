from pathlib import Path

from spack.package import conflicts, depends_on, license, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage
from spack_repo.builtin.build_systems.cuda import CudaPackage
from spack_repo.builtin.build_systems.rocm import ROCmPackage


class Irida(CMakePackage, CudaPackage, ROCmPackage):  # type: ignore[misc]
    """Direct access to other MPI ranks' memory from Kokkos kernels, with collectives, halo
    exchange and matrix products that are fused with their communication."""

    # The checkout that this recipe is in.
    git = Path(__file__).resolve().parents[6].as_uri()

    license("MIT")
    version("main", branch="main")

    variant("blas", default=True, description="Use BLAS for matrix products on the host")
    variant("kernels", default=False, description="Use Kokkos Kernels")
    variant("shared", default=False, description="Build a shared library")

    depends_on("cxx", type="build")
    depends_on("cmake@3.25:", type="build")
    depends_on("mpi@3:")
    depends_on("kokkos@4.5:5")
    depends_on("blas", when="+blas")
    depends_on("rocblas", when="+rocm")
    depends_on("kokkos-kernels", when="+kernels")

    depends_on("kokkos~cuda", when="~cuda")
    depends_on("kokkos~rocm", when="~rocm")
    depends_on("cuda@12.4:", when="+cuda")
    depends_on("kokkos+wrapper", when="+cuda %gcc")
    for arch in CudaPackage.cuda_arch_values:
        depends_on(f"kokkos+cuda cuda_arch={arch}", when=f"+cuda cuda_arch={arch}")
    for target in ROCmPackage.amdgpu_targets:
        depends_on(f"kokkos+rocm amdgpu_target={target}", when=f"+rocm amdgpu_target={target}")
    depends_on("kokkos@4.7.3:4,5.0.3:", when="+rocm amdgpu_target=gfx950")

    conflicts("+cuda+rocm", msg="Irida has one GPU back end at a time")
    conflicts("cuda_arch=none", when="+cuda", msg="name the GPU, as in cuda_arch=90")

    def cmake_args(self) -> list[str]:
        arguments = [
            self.define_from_variant("Irida_ENABLE_BLAS", "blas"),
            self.define_from_variant("Irida_ENABLE_KOKKOS_KERNELS", "kernels"),
            self.define_from_variant("BUILD_SHARED_LIBS", "shared"),
        ]
        if self.spec.satisfies("+rocm"):
            arguments.append(self.define("CMAKE_CXX_COMPILER", self.spec["hip"].hipcc))
        elif self.spec.satisfies("+cuda"):
            arguments.append(self.define("CMAKE_CXX_COMPILER", self["kokkos"].kokkos_cxx))
        return arguments
