{ What the tests need of the OS, on Linux and Windows. Times are in units of 100 ns. }
unit uTestHost;

{$MODE DELPHI}

interface

const
  Ms = 10000;
  { How far two views of the same CPU time may differ: a few of the OS's ticks. }
  Slack = {$IFDEF MSWINDOWS} 70 {$ELSE} 25 {$ENDIF} * Ms;

procedure Check(Condition: Boolean; const Claim: string);
function OwnCpu: Int64;
function Clock: Int64;
procedure SpinUntil(Cpu: Int64);
{ Starts this program again with one argument, and returns its PID. }
function StartChild(const Argument: string): Cardinal;
{ Returns once the child has exited. The OS goes on holding its totals. }
procedure AwaitChild;

implementation

uses
  {$IFDEF MSWINDOWS} Windows, {$ELSE} BaseUnix, Linux, Syscall, UnixType, {$ENDIF}
  SysUtils, uCpuUsage;

procedure Check(Condition: Boolean; const Claim: string);
begin
  if Condition then
    Exit;
  WriteLn('FAILED: ', Claim, ' (last error: ', wsLastError, ' ', wsLastErrorMessage, ')');
  Halt(1);
end;

procedure SpinUntil(Cpu: Int64);
var
  Turn: Integer;
begin
  while OwnCpu < Cpu do
    for Turn := 1 to 100000 do ;
end;

function Clock: Int64;
begin
  Result := Int64(GetTickCount64) * Ms;
end;

{$IFDEF MSWINDOWS}
var
  Child: TProcessInformation;

function OwnCpu: Int64;
var
  Unused, Kernel, User: TFileTime;
begin
  GetProcessTimes(GetCurrentProcess, Unused, Unused, Kernel, User);
  Result := Int64(Kernel) + Int64(User);
end;

function StartChild(const Argument: string): Cardinal;
var
  Startup: TStartupInfo;
begin
  Startup := Default(TStartupInfo);
  Startup.cb := SizeOf(Startup);
  Check(CreateProcess(nil, PChar('"' + ParamStr(0) + '" ' + Argument), nil, nil, False, 0, nil, nil,
    Startup, Child), 'the child starts');
  Result := Child.dwProcessId;
end;

procedure AwaitChild;
begin
  WaitForSingleObject(Child.hProcess, INFINITE);
end;
{$ELSE}
var
  Child: TPid;

function OwnCpu: Int64;
var
  Time: TTimeSpec;
begin
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, @Time);
  Result := Time.tv_sec * 1000 * Ms + Time.tv_nsec div 100;
end;

function StartChild(const Argument: string): Cardinal;
var
  Arguments: array[0..2] of PChar;
begin
  Arguments[0] := argv[0];
  Arguments[1] := PChar(Argument);
  Arguments[2] := nil;
  Child := FpFork;
  if Child = 0 then
    FpExit(FpExecv('/proc/self/exe', @Arguments));
  Check(Child > 0, 'the child starts');
  Result := Child;
end;

procedure AwaitChild;
const
  ByPid = 1;
  Exited = 4;
  LeaveZombie = $1000000;
var
  Info: array[0..127] of Byte;
begin
  Do_SysCall(syscall_nr_waitid, ByPid, Child, TSysParam(@Info), Exited or LeaveZombie, 0);
end;
{$ENDIF}

end.
