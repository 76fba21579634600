# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# make-rpm defines ibcm_version and ibcm_tree, and adds the changelog.

%global hook %{_prefix}/libexec/ibcm/dkms-install
# The command writes no bytecode, and the hosts' versions of Python differ.
%undefine __brp_python_bytecompile

Name:           ibcm-dkms
Version:        %{ibcm_version}
Release:        1
Summary:        Replacement for the kernel's InfiniBand Communication Manager
License:        GPL-2.0-only OR BSD-2-Clause
Group:          System Environment/Kernel
BuildArch:      noarch
Requires:       dkms >= 2.8
Requires:       kmod
Requires:       libnl3
Requires:       python3 >= 3.9
Requires(preun): dkms
Recommends:     keyutils

%description
The ib_cm module sets up and ends RDMA connections on InfiniBand and RoCE. This
one takes the place of the kernel's own, under the unmodified rdma_cm, ib_srp,
ib_srpt and ib_ipoib. It repeats lost messages sooner, and records why
connections fail.

The package has the module's source, which DKMS builds for each kernel whose
headers are installed, and the ibcm command.

%prep

%build

%install
cd '%{ibcm_tree}'
export DESTDIR=%{buildroot} PREFIX=%{_prefix}
packaging/install rest
packaging/install dkms
gzip -9n %{buildroot}%{_mandir}/man8/ibcm.8
install -D -m 644 -t %{buildroot}%{_docdir}/%{name} Documentation/*.md Documentation/*.svg \
	Documentation/example/cm_hello.c
install -D -m 644 -t %{buildroot}%{_datadir}/licenses/%{name} LICENSES/*

%posttrans
# In an upgrade the older package is removed after the newer one's post script, and before this.
%{hook} --all

%transfiletriggerin -- /lib/modules /usr/lib/modules /usr/src/kernels
# A kernel and its headers may come in either order.
%{hook} --all

%preun
# In an upgrade this is already the newer package's script.
%{hook} --remove %{version}
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
	systemctl disable --now ibcm-metrics.timer || :
fi

%files
%license %{_datadir}/licenses/%{name}
%doc %{_docdir}/%{name}
%{_mandir}/man8/ibcm.8*
%{_datadir}/ibcm
%{_datadir}/bash-completion/completions/ibcm
%{_prefix}/lib/systemd/system/ibcm-metrics.*
%{_prefix}/sbin/ibcm
%{_prefix}/libexec/ibcm
%{_prefix}/src/ibcm-%{version}
