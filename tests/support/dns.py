"""A DNS server on loopback, over UDP and TCP, that can also be slow, silent or broken."""

import socketserver
import threading

import dns.flags
import dns.message
import dns.rcode
import dns.rdatatype
import dns.rrset

from tests.support.waiting import free_port


class DnsServer:
    """`with DnsServer() as server: server.add("example.com", "TXT", "v=spf1 -all")`.

    `faults[name]` is "silent", "servfail", "refused", "garbage", or an Event that the answer waits for.
    The name "*" stands for all.
    """

    def __init__(self):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.reset()

    def reset(self):
        self.records, self.faults = {}, {}
        self.questions = []  # (name, type, "udp" or "tcp")

    def add(self, name, kind, *values, ttl=300):
        if kind == "TXT":
            values = [
                " ".join(f'"{text[at : at + 255]}"' for at in range(0, len(text), 255)) for text in values
            ]
        self.records[name, kind] = dns.rrset.from_text_list(name.rstrip(".") + ".", ttl, "IN", kind, values)

    def asked(self, suffix=""):
        return [name for name, _, _ in self.questions if name.endswith(suffix)]

    def reply(self, wire, transport):
        query = dns.message.from_wire(wire)
        name = query.question[0].name.to_text(omit_final_dot=True).lower()
        kind = dns.rdatatype.to_text(query.question[0].rdtype)
        self.questions.append((name, kind, transport))
        fault = self.faults.get(name, self.faults.get("*"))
        response = dns.message.make_response(query, recursion_available=True)
        if fault == "silent":
            return None
        if fault == "garbage":
            return wire[:2] + b"\x81\x80 not DNS"
        if fault in ("servfail", "refused"):
            response.set_rcode(dns.rcode.from_text(fault))
            return response.to_wire()
        if fault:
            fault.wait(60)
        while alias := self.records.get((name, "CNAME")):
            response.answer.append(alias)
            name = alias[0].target.to_text(omit_final_dot=True)
        if found := self.records.get((name, kind)):
            response.answer.append(found)
        elif all(name != known for known, _ in list(self.records)):
            response.set_rcode(dns.rcode.NXDOMAIN)
        if transport == "udp" and len(response.to_wire(max_size=65535)) > max(query.payload, 512):
            response.answer.clear()
            response.flags |= dns.flags.TC
        return response.to_wire(max_size=65535)

    def __enter__(self):
        self._servers = [
            socketserver.ThreadingUDPServer(("127.0.0.1", self.port), _Datagram),
            socketserver.ThreadingTCPServer(("127.0.0.1", self.port), _Stream),
        ]
        for server in self._servers:
            server.owner, server.daemon_threads = self, True
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        for server in self._servers:
            server.shutdown()
            server.server_close()


class _Datagram(socketserver.BaseRequestHandler):
    def handle(self):
        wire, channel = self.request
        if reply := self.server.owner.reply(wire, "udp"):
            channel.sendto(reply, self.client_address)


class _Stream(socketserver.StreamRequestHandler):
    def handle(self):
        wire = self.rfile.read(int.from_bytes(self.rfile.read(2)))
        if reply := self.server.owner.reply(wire, "tcp"):
            self.wfile.write(len(reply).to_bytes(2) + reply)
