"""Stands in for python-libusb1: one phone, whose bulk endpoints are a loopback connection to a real adbd."""

import os
import socket
from types import SimpleNamespace

CLASS_VENDOR_SPEC = 0xFF
ENDPOINT_DIR_MASK = 0x80
SERIAL = "USB0001"


class USBError(Exception):
    pass


class USBErrorBusy(USBError):
    pass


class USBErrorNotFound(USBError):
    pass


class USBErrorTimeout(USBError):
    received = b""
    transferred = 0


def _answers(**values):
    return SimpleNamespace(**{name: lambda *_, value=value, **__: value for name, value in values.items()})


class _Handle:
    def kernelDriverActive(self, interface):
        return False

    def claimInterface(self, interface):
        if os.environ.get("STAND_IN_USB_BUSY"):
            raise USBErrorBusy
        self._socket = socket.create_connection(("127.0.0.1", int(os.environ["STAND_IN_USB_PORT"])))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def releaseInterface(self, interface):
        pass

    def close(self):
        self._socket.close()

    def bulkRead(self, endpoint, length, timeout):
        self._socket.settimeout(timeout / 1000)
        try:
            data = self._socket.recv(length)
        except TimeoutError:
            raise USBErrorTimeout from None
        if not data:
            raise USBError("no device")
        return data

    def bulkWrite(self, endpoint, data, timeout):
        """A long write times out halfway, as a slow phone's may."""
        self._socket.settimeout(None)
        error = USBErrorTimeout()
        error.transferred = self._socket.send(data[:1000])
        if error.transferred < len(data):
            raise error
        return len(data)


def USBContext():
    endpoints = [_answers(getAddress=0x81), _answers(getAddress=0x01)]
    adb = _answers(getClass=0xFF, getSubClass=0x42, getProtocol=1, getNumber=0, iterEndpoints=endpoints)
    phone = _answers(iterSettings=[adb], getSerialNumber=SERIAL, open=_Handle())
    return _answers(open=None, getDeviceIterator=[phone])
