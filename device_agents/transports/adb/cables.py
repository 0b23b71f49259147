"""The byte streams under adb-shell. Its own TCP one ignores short writes and spins on a closed socket."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from adb_shell import adb_device, exceptions
from adb_shell.transport.base_transport import BaseTransport

from device_agents.errors import DeviceError, TransportError
from device_agents.transports.adb.program import STATE_REMEDIES
from device_agents.transports.wire import Wire

USB_SLICE_S = 0.5  # libusb's calls cannot be interrupted, so they are kept short


class TcpCable(BaseTransport):  # type: ignore[misc]
    def __init__(self, host: str, port: int, timeout_s: float) -> None:
        self._address = (host, port, timeout_s)
        self._wire: Wire

    def connect(self, _timeout_s: float) -> None:
        self._wire = Wire(*self._address)

    def close(self) -> None:
        if hasattr(self, "_wire"):
            self._wire.close()

    def bulk_read(self, most: int, _timeout_s: float) -> bytes:
        return self._wire.receive(most)

    def bulk_write(self, data: bytes, _timeout_s: float) -> int:
        self._wire.send(data)
        return len(data)


class UsbCable(BaseTransport):  # type: ignore[misc]
    def __init__(self, serial: str) -> None:
        self._serial = serial
        self._usb: Any = None
        self._closing = False
        self._in_libusb = threading.Lock()

    def connect(self, _timeout_s: float) -> None:
        if not has_usb():
            raise DeviceError(f"There is no way to reach {self._serial} over USB", usb_remedy())
        usb = usb_devices().get(self._serial)
        if usb is None:
            remedy = f"Check the cable and USB debugging. {STATE_REMEDIES['no permissions']}"
            raise TransportError(f"no USB device has the serial {self._serial}", remedy)
        import usb1

        try:
            usb.connect()
        except usb1.USBErrorBusy as error:
            raise DeviceError(f"Another program holds {self._serial}", "Close it, or use adb.") from error
        except usb1.USBError as error:
            raise TransportError(f"USB: {error}") from error
        self._usb, self._closing = usb, False

    def close(self) -> None:
        self._closing = True
        with self._in_libusb:
            usb, self._usb = self._usb, None
            if usb is not None:
                usb.close()

    def bulk_read(self, most: int, _timeout_s: float) -> bytes:
        data = b""
        while not data:
            with self._slice() as usb:
                try:
                    data = usb.bulk_read(most, USB_SLICE_S)
                except exceptions.UsbReadFailedError as error:
                    data = bytes(_timeout_behind(error).received)
        return data

    def bulk_write(self, data: bytes, _timeout_s: float) -> int:
        sent = 0
        while sent < len(data):
            with self._slice() as usb:
                try:
                    sent += usb.bulk_write(data[sent:], USB_SLICE_S)
                except exceptions.UsbWriteFailedError as error:
                    sent += _timeout_behind(error).transferred
        return sent

    @contextmanager
    def _slice(self) -> Iterator[Any]:
        if self._closing:
            raise TransportError("the USB connection was closed")
        with self._in_libusb:
            if self._usb is None:
                raise TransportError("the USB connection was closed")
            yield self._usb


def usb_remedy() -> str:
    from device_agents.host.installation import install_command

    return f"Install Android's platform-tools for the adb program, or run: {install_command('usb')}"


def has_usb() -> bool:
    return adb_device.UsbTransport is not None


def usb_devices() -> dict[str, Any]:
    """adb-shell's transports by serial. `ADB_USB=0` stops the scan, as it does adb's."""
    if not has_usb() or os.environ.get("ADB_USB") == "0":
        return {}
    import usb1

    found = {}
    for usb in adb_device.UsbTransport.find_all_adb_devices():
        with suppress(usb1.USBError):
            found[usb.serial_number] = usb
    return found


def _timeout_behind(error: Exception) -> Any:
    """libusb's time-out, which says how much got through. Any other cause is a broken link."""
    import usb1

    if not isinstance(error.__context__, usb1.USBErrorTimeout):
        raise TransportError(f"USB: {error.__context__ or error}") from error
    return error.__context__
